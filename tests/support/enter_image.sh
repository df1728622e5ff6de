#!/bin/sh
# enter_image.sh ROOT UID:GID [SOURCE:TARGET]... -- COMMAND... runs a command in an image's folder,
# confined as config/kubernetes.yaml asks: nothing is writable, and it has no capabilities and can
# gain none. Call it in new mount and PID namespaces.
set -eu
root=$1 user=$2
shift 2
mount --bind "$root" "$root"
cd "$root"
mount -t proc proc proc
mount -t tmpfs -o mode=755 tmpfs dev
mknod -m 666 dev/null c 1 3
mknod -m 666 dev/urandom c 1 9

while [ "$1" != -- ]; do
    source=${1%:*} target=.${1##*:}
    if [ -d "$source" ]; then
        mkdir -p "$target"
    else
        mkdir -p "${target%/*}"
        touch "$target"
    fi
    mount --bind -o ro "$source" "$target"
    shift
done

mount -o remount,bind,ro "$root"
exec chroot . setpriv --reuid="${user%:*}" --regid="${user#*:}" --clear-groups --no-new-privs \
    --bounding-set=-all --pdeathsig=keep "$@"
