#!/bin/sh
# emulate.sh CPU COMMAND...: runs the command with the kernel handing that CPU's programs to QEMU. It needs root, and a
# mount namespace of its own. With systemd, QEMU's package has seen to this already.
set -eu

handlers=/proc/sys/fs/binfmt_misc
[ -e $handlers/register ] || mount -t binfmt_misc binfmt_misc $handlers
[ -e "$handlers/qemu-$1" ] || cat "/usr/lib/binfmt.d/qemu-$1.conf" >$handlers/register
shift
exec "$@"
