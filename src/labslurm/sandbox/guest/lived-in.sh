#!/bin/bash
# Gives a sandbox host the traits that are named as arguments. Each is a function here, and can be run again.
set -euo pipefail
: "${PACKAGES:?}" "${NUMBER:?}" "${PASSWORD:?}"
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1

# put PATH [MODE] <TEXT
put() {
    install -D --mode="${2:-644}" /dev/stdin "$1"
}

# at_boot NAME <SETTINGS
at_boot() {
    { cat; printf '[Install]\nWantedBy=multi-user.target\n'; } | put "/etc/systemd/system/$1.service"
    systemctl enable --now "$1"
}

# stand_in NAME VERSION [FIELD...]: install what was put under /run/NAME as a package, for one that Debian lacks.
stand_in() {
    printf '%s\n' "Package: $1" "Version: $2" "Architecture: all" "Maintainer: labslurm" "${@:3}" \
        "Description: stand-in for Ubuntu's package" | put "/run/$1/DEBIAN/control"
    dpkg-deb --build -Znone "/run/$1" "/run/$1.deb"
    dpkg --install "/run/$1.deb"
}

# program PATH LINE
program() {
    printf '#!/bin/sh\n%s\n' "$2" | put "$1" 755
}

trait_ufw() {
    # A container may have neither IPv6 filters nor the kernel's log.
    sed -i s/^IPV6=yes/IPV6=no/ /etc/default/ufw
    ufw logging off
    ufw allow 22/tcp
    ufw --force enable
}

trait_timesyncd() {
    systemctl enable systemd-timesyncd
}

trait_more_interfaces() {
    at_boot more-interfaces <<END
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=ip link add docker0 up type bridge
ExecStart=ip address add 172.17.0.1/16 dev docker0
ExecStart=ip link add eno2 up type bridge
ExecStart=ip address add 192.168.77.$NUMBER/24 dev eno2
END
}

trait_sshd_drop_ins() {
    echo 'PasswordAuthentication yes' | put /etc/ssh/sshd_config.d/50-cloud-init.conf 600
    printf 'MaxAuthTries 4\nX11Forwarding no\n' | put /etc/ssh/sshd_config.d/10-hardening.conf
    systemctl try-restart ssh.service
}

# The package cache answers 403 for both, without looking them up.
trait_dead_sources() {
    echo 'deb http://packages.vendor.invalid/apt stable main' | put /etc/apt/sources.list.d/vendor.list
    echo 'deb http://ppa.invalid/graphics-drivers/ubuntu focal main' | put /etc/apt/sources.list.d/ppa.list
}

trait_libmysqlclient_dev() {
    # shellcheck disable=SC2016
    program /run/libmysqlclient-dev/usr/bin/mysql_config \
        'case $1 in --version) echo 8.0.43 ;; --include) echo -I/usr/include/mysql ;; *) echo -lmysqlclient ;; esac'
    stand_in libmysqlclient-dev 8.0.43
}

trait_closed_homes() {
    id student || useradd --uid 1001 --user-group --create-home --shell /bin/bash student
    echo 'HOME_MODE 0750' >>/etc/login.defs
    chmod 0750 /home/*
}

trait_strict_umask() {
    echo 'session optional pam_umask.so umask=0077' | tee -a /etc/pam.d/sshd >>/etc/pam.d/login
    echo 'Defaults umask=0077' | put /etc/sudoers.d/umask 440
}

trait_noexec_tmp() {
    echo '/tmp /tmp none bind,noexec,nosuid,nodev' | put /etc/fstab
    mountpoint --quiet /tmp || mount /tmp
}

trait_mysql() {
    program /run/mysql-server-core-8.0/usr/sbin/mysqld 'exec sleep infinity'
    stand_in mysql-server-core-8.0 8.0.43 {Provides,Conflicts}': virtual-mysql-server-core'
    program /run/mysql-client-core-8.0/usr/bin/mysql 'echo mysql 8.0.43'
    stand_in mysql-client-core-8.0 8.0.43 {Provides,Conflicts}': virtual-mysql-client-core'
    printf '[mysqld]\nbind-address = 127.0.0.1\nmysqlx-bind-address = 127.0.0.1\n' |
        put /run/mysql-server-8.0/etc/mysql/mysql.cnf
    stand_in mysql-server-8.0 8.0.43 'Depends: mysql-common, mysql-server-core-8.0, mysql-client-core-8.0'
    /usr/share/mysql-common/configure-symlinks install mysql /etc/mysql/mysql.cnf
    printf '[Service]\nExecStart=/usr/sbin/mysqld\n' | at_boot mysql
}

# Before its package, so that cloud-init never looks for a metadata service.
seed_cloud_init() {
    put /etc/cloud/cloud.cfg.d/99-sandbox.cfg <<END
datasource_list: [NoCloud]
network: {config: disabled}
cloud_init_modules: [update_etc_hosts]
cloud_config_modules: []
cloud_final_modules: []
END
    printf 'instance-id: sandbox\nlocal-hostname: %s\n' "$HOSTNAME" | put /var/lib/cloud/seed/nocloud/meta-data
    # As Proxmox sets it. User data outranks every file in /etc/cloud.
    printf '#cloud-config\nmanage_etc_hosts: true\n' | put /var/lib/cloud/seed/nocloud/user-data
}

trait_cloud_init() {
    systemctl mask cloud-config.service cloud-final.service
}

trait_ids_taken() {
    for number in 990 991; do
        getent group $number || groupadd --system --gid $number "monitor$number"
        getent passwd $number || useradd --system --uid $number --gid $number "monitor$number"
    done
}

# That of Ubuntu 22.04 passes over --disable, which it does not know.
trait_old_pam_auth_update() {
    sed -i "s/eq '--disable'/eq '--not-in-this-version'/" /usr/sbin/pam-auth-update
}

trait_needrestart() {
    # shellcheck disable=SC2016
    echo '$nrconf{restart} = "a";' | put /etc/needrestart/conf.d/restart.conf
}

# A slow upgrade after each boot: it only holds dpkg's lock, for 20 s or for as many as its argument says.
trait_unattended_upgrades() {
    put /usr/local/sbin/unattended-upgr 755 <<END
#!/usr/bin/python3
import sys, time, apt_pkg
apt_pkg.init()
with apt_pkg.SystemLock():
    time.sleep(int(sys.argv[1]) if sys.argv[1:] else 20)
END
    printf '[Service]\nExecStart=/usr/local/sbin/unattended-upgr\n[Install]\nWantedBy=multi-user.target\n' |
        put /etc/systemd/system/slow-upgrade.service
    systemctl enable slow-upgrade
}

trait_ssh_socket() {
    systemctl disable --now ssh.service
    systemctl enable --now ssh.socket
}

trait_lmod() {
    echo 'setenv("OLD_TOOL", "1")' | put /etc/lmod/modules/old-tool.lua
}

trait_student_on_card() {
    at_boot student-training <<'END'
[Service]
User=student
ExecStart=sleep infinity
ExecStartPost=+install -D /dev/null /run/simulated-gpu-processes/${MAINPID}
END
}

trait_broken_dkms() {
    program /run/nvidia-dkms-535/DEBIAN/postinst 'echo "Error! Bad return status for module build" >&2; exit 10'
    stand_in nvidia-dkms-535 535.183.01 || true
}

trait_korean() {
    localedef --inputfile=ko_KR --charmap=UTF-8 ko_KR.UTF-8
    printf 'LANG=ko_KR.UTF-8\nLANGUAGE=ko_KR:ko\n' >/etc/default/locale
}

trait_conda_and_banner() {
    program /home/admin/miniconda3/bin/python3 'exec /usr/bin/python3 -S "$@"'
    # shellcheck disable=SC2016
    grep -q miniconda3 /home/admin/.bashrc ||
        sed -i '1i echo "Welcome. Book the GPUs in the spreadsheet."; PATH=$HOME/miniconda3/bin:$PATH' /home/admin/.bashrc
}

# As on Ubuntu 26.04: the original is sudo.ws, and `sudo` wraps a prompt in words of its own, as sudo-rs does.
trait_sudo_rs() {
    dpkg-divert --local --rename --divert /usr/bin/sudo.ws --add /usr/bin/sudo
    put /usr/bin/sudo 755 <<'END'
#!/bin/bash
arguments=("$@")
for ((i = 0; i < $#; i++)); do
    [[ ${arguments[i]} == -* ]] || break
    [[ ${arguments[i]} != -p ]] || { arguments[i + 1]="[sudo: ${arguments[i + 1]}] Password: "; break; }
done
exec /usr/bin/sudo.ws "${arguments[@]}"
END
}

trait_sudo_password() {
    echo "admin:$PASSWORD" | chpasswd
    echo 'admin ALL=(ALL:ALL) ALL' | put /etc/sudoers.d/admin 440
}

main() {
    [[ " $* " != *" cloud_init "* ]] || seed_cloud_init
    # What an earlier, interrupted run has left would fail apt.
    rm -f /etc/apt/sources.list.d/{vendor,ppa}.list
    dpkg --purge nvidia-dkms-535 2>/dev/null
    dpkg --configure --pending
    apt-get -qq update
    # shellcheck disable=SC2086
    apt-get -qq install --no-install-recommends $PACKAGES
    for trait; do
        echo "== $trait"
        "trait_$trait"
    done
}

main "$@" </dev/null
