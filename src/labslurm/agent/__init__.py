"""Code that runs on a host, as root, for as long as one connection lasts.

It is sent over the connection and never written to disk. It uses the standard library of Python 3.9 alone, and
returns raw outputs: parsing happens on the administrator's machine.
"""
