"""The monthly report. `make` runs on the controller and gives a `model.Report`, which `page` draws anywhere."""
