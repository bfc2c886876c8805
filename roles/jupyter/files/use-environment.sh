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
  sync --file-system "$wanted"
  touch "$wanted/.labslurm-installed"
  echo "installed $wanted"
fi
rm -f "$link.tar"

if [[ $(readlink "$link" || true) != "$wanted" ]]; then
  if [[ $wanted ]]; then ln -sfT "$wanted" "$link"; else rm "$link"; fi
  echo "linked $wanted"
fi

for old in "$link.d"/*; do
  if [[ $old != "$wanted" ]] && ! grep -qsF "$old/" /proc/[0-9]*/maps; then
    rm -rf --one-file-system "$old"
    echo "removed $old"
  fi
done
rmdir "$link.d" 2>/dev/null || true
