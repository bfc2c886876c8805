#!/bin/sh
# Adds the users in the order given, each with files of every awkward kind, all named after their owner.
set -eu
mkdir -p /srv/data
for user; do
    useradd --create-home --shell /bin/bash "$user"
    key=/home/$user/.ssh/authorized_keys
    install -d -m 700 -o "$user" -g "$user" "${key%/*}" "/srv/data/$user"
    install -m 600 -o "$user" -g "$user" /home/admin/.ssh/authorized_keys "$key"
    for file in "/home/$user/$user.txt" "/dev/shm/$user.batch" "/var/mail/$user"; do
        install -m 600 -o "$user" -g "$user" /dev/null "$file"
    done
    ln "/home/$user/$user.txt" "/srv/data/$user/$user.twice"
    install -m 6750 -o "$user" -g "$user" /bin/true "/srv/data/$user/$user.setuid"
    ln -s /etc/shadow "/srv/data/$user/$user.link"
    chown -h "$user:$user" "/srv/data/$user/$user.link"
done
