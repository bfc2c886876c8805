"""Asks sshd's PAM stack about [name, address, password or null], given as JSON on stdin. It exits with 0 for yes.

It is a program of its own, since PAM's modules may hang, and pam_sss crashes a process as its threads end.
"""

import json
import sys

import pamela

_PAM_TTY, _PAM_RHOST, _DISALLOW_EMPTY_PASSWORD = 3, 4, 1

if __name__ == "__main__":
    name, address, password = json.load(sys.stdin)
    conversation = pamela.new_simple_password_conv((password or "",), "utf-8")
    handle = pamela.pam_start("sshd", name, conv_func=conversation)
    handle.set_item(_PAM_TTY, "ssh")
    handle.set_item(_PAM_RHOST, address)
    refusal = 0 if password is None else pamela.PAM_AUTHENTICATE(handle, _DISALLOW_EMPTY_PASSWORD)
    pamela.pam_end(handle, refusal or pamela.PAM_ACCT_MGMT(handle, 0))
