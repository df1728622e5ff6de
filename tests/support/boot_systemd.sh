#!/bin/sh
# boot_systemd.sh ROOT runs that folder's systemd as PID 1. Call it in new cgroup, mount, PID,
# network, UTS and IPC namespaces. The kernel's settings are read-only inside.
set -eu
mount --bind "$1" "$1"
cd "$1"
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs run

mount -t tmpfs -o mode=755 tmpfs dev
mknod -m 666 dev/null c 1 3
mknod -m 666 dev/zero c 1 5
mknod -m 666 dev/full c 1 7
mknod -m 666 dev/random c 1 8
mknod -m 666 dev/urandom c 1 9
mknod -m 666 dev/tty c 5 0
mkdir dev/pts
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx

mkdir -p .old
pivot_root . .old
umount -l /.old
mount --make-rshared /
exec env -i container=other /usr/bin/setpriv \
    --bounding-set=-sys_module,-sys_time,-sys_rawio,-syslog,-audit_control,-audit_read \
    /lib/systemd/systemd
