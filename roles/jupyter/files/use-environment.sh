#!/bin/bash
# use-environment NAME: make /opt/labslurm-jupyter that environment, or none for an empty NAME. It prints what it changes.
set -euo pipefail
shopt -s nullglob
umask 022
cd /
link=/opt/labslurm-jupyter
wanted=${1:+$link.d/$1}

if [[ $wanted && ! -e $wanted/.labslurm-installed ]]; then
  rm -rf --one-file-system "$wanted"
  mkdir -p "$wanted/wheels"
  tar --extract --no-same-owner --file "$link.tar" --directory "$wanted/wheels"
  # With the host's packages in sight, a user's `pip install` in a notebook goes to their home instead of failing.
  /usr/bin/python3 -I -m venv --without-pip --system-site-packages "$wanted"
  pip=("$wanted"/wheels/pip-*.whl)
  PIP_CONFIG_FILE=/dev/null "$wanted/bin/python" -I "${pip[0]}/pip" --isolated --quiet install \
    --no-index --no-deps --no-cache-dir --ignore-installed "$wanted"/wheels/*.whl >&2
  rm -r "$wanted/wheels"
  # This plugin offers news and looks for updates, both on the internet.
  mkdir -p "$wanted/etc/jupyter/labconfig"
  echo '{"disabledExtensions": {"@jupyterlab/apputils-extension:announcements": true}}' \
    >"$wanted/etc/jupyter/labconfig/page_config.json"
  sync --file-system "$wanted"
  touch "$wanted/.labslurm-installed"
  echo "installed $wanted"
fi
rm -f "$link.tar"

if [[ $(readlink "$link" || true) != "$wanted" ]]; then
  if [[ $wanted ]]; then ln -sfT "$wanted" "$link"; else rm "$link"; fi
  echo "linked $wanted"
fi

is_in_use() {
  local maps
  while read -r maps; do
    # With no environment wanted, the hub does not count: its role removes it after this one.
    if [[ $wanted ]] || ! grep -qs '/labslurm-hub\.service$' "${maps%/maps}/cgroup"; then return 0; fi
  done < <(grep -lsF "$1/" /proc/[0-9]*/maps)
  return 1
}

for old in "$link.d"/*; do
  if [[ $old != "$wanted" ]] && ! is_in_use "$old"; then
    rm -rf --one-file-system "$old"
    echo "removed $old"
  fi
done
rmdir "$link.d" 2>/dev/null || true
