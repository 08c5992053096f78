#!/bin/sh
# enter.sh FOLDER COMMAND...: runs the command with that folder as /. It needs root, and namespaces of its own for
# mounts and processes. Not chroot, in which the kernel refuses the user namespaces that the tests make.
set -eu

root=$1
shift
mount --bind "$root" "$root"
mount -o remount,bind,suid,exec "$root"
mount --rbind /dev "$root/dev"
mount --rbind /sys "$root/sys"
mount --rbind /proc "$root/proc" # with what emulate.sh mounted there
cd "$root"
pivot_root . mnt
umount --lazy /mnt

# No exec: this is process 1, and has to collect the orphans.
"$@"
exit
