---
shared_homes_former: []
shared_homes_restart: false
