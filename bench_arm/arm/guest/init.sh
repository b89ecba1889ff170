#!/bin/busybox sh
# shellcheck shell=dash
# The kernel passes `disk`, rw or ro, from its command line.
set -e
busybox mkdir -p /dev /root
busybox mount -t devtmpfs dev /dev
busybox modprobe -a virtio_pci virtio_blk crc32c_generic ext4
busybox mount -t ext4 -o "${disk:?}" /dev/vda /root
exec busybox switch_root /root /lib/systemd/systemd
