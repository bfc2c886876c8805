#!/bin/sh
# Puts login settings back unless a change to them is confirmed in time, also after a reboot.
# Usage: login-guard.sh arm SECONDS FILE... | undo_in SECONDS | undo | keep
set -eu
cd /
saved=/var/lib/labslurm/login-guard
unit=labslurm-login-undo
exec 9>/run/labslurm-login-guard.lock
flock 9

disarm() {
    rm -rf "$saved" "$saved.partial"
    systemctl --quiet --no-reload disable --now $unit.timer
}

undo() {
    [ -d "$saved" ] || return 0
    while read -r path; do
        if [ -e "$saved/files$path" ] || [ -L "$saved/files$path" ]; then
            cp -a "$saved/files$path" "$path.labslurm"
            mv -f "$path.labslurm" "$path"
        else
            rm -f "$path"
        fi
    done <"$saved/paths"
    if grep -q /etc/sssd/ "$saved/paths"; then
        if [ -e /etc/sssd/sssd.conf ]; then action=restart; else action=stop; fi
        systemctl reset-failed sssd || echo "sssd is not installed" >&2
        systemctl $action sssd || echo "could not $action sssd" >&2
    fi
    if grep -q /etc/ssh/ "$saved/paths" && sshd -t; then
        # An sshd that got its port from ssh.socket dies of a reload. Logins outlive a restart.
        if systemctl -q is-active ssh.socket; then systemctl try-restart ssh; else systemctl try-reload-or-restart ssh; fi
    fi
    disarm
}

undo_in() {
    [ -d "$saved" ] || return 0
    printf '[Timer]\nOnActiveSec=%s\nAccuracySec=1\n[Install]\nWantedBy=timers.target\n' "$1" \
        >/etc/systemd/system/$unit.timer
    systemctl --quiet enable $unit.timer
    systemctl restart $unit.timer
}

arm() {
    seconds=$1
    shift
    undo
    rm -rf "$saved.partial"
    install -d -m 700 "$saved.partial" "$saved.partial/files"
    printf '%s\n' "$@" >"$saved.partial/paths"
    for path in "$@"; do
        if [ -e "$path" ] || [ -L "$path" ]; then cp -a --parents "$path" "$saved.partial/files"; fi
    done
    printf '[Unit]\nDescription=%s\n[Service]\nType=oneshot\nExecStart=/bin/sh %s undo\n' \
        "Undo a change to logins that labslurm has not proved" "$0" >/etc/systemd/system/$unit.service
    mv "$saved.partial" "$saved"
    undo_in "$seconds"
}

keep() {
    if [ ! -d "$saved" ]; then
        echo "the change took too long, and has been undone" >&2
        exit 1
    fi
    disarm
}

case $1 in
arm | undo_in | undo | keep) "$@" ;;
*) exit 2 ;;
esac
