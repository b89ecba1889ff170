#!/usr/bin/env bash
# Installs Lobula in an emulated ARM machine with real systemd, boots it again from a read-only root, and checks
# the hardened services against the kernel's virtual camera. Exits 0 if every check passes. It changes nothing
# outside build/arm (or $ARM_WORK), and the machine has no network.
set -euo pipefail
# shellcheck source=bench_arm/arm/common.sh
source "$(dirname "$0")/common.sh"
PATH=$PATH:/usr/sbin
HERE=$REPO/bench_arm/arm

# Many times quicker under qemu-user than in the whole machine.
compile_kernels() {
    "$WORK/bin/lobula" doctor --only cache --config "$REPO/deploy/boards/usb.toml"
}

# copy_modules DESTINATION NAME...: with the modules that they depend on.
copy_modules() {
    depmod -b "$WORK/kernel" "$RELEASE"
    mkdir -p "$1/lib/modules/$RELEASE"
    cp "$WORK/kernel/lib/modules/$RELEASE"/modules.{order,builtin}* "$1/lib/modules/$RELEASE"
    modprobe -d "$WORK/kernel" -S "$RELEASE" --show-depends -a "${@:2}" | awk '$1 == "insmod" {print $2}' |
        while read -r module; do install -Dm 644 "$module" "$1/${module#"$WORK"/kernel/}"; done
    depmod -b "$1" "$RELEASE"
}

# Debian's kernel cannot mount a disk without modules.
make_initrd() {
    rm -rf "$WORK/initrd"
    copy_modules "$WORK/initrd" virtio_pci virtio_blk ext4 crc32c_generic
    install -D "$ROOT/bin/busybox" "$WORK/initrd/bin/busybox"
    install "$HERE/guest/init.sh" "$WORK/initrd/init"
    (cd "$WORK/initrd" && find . | cpio -o -H newc --quiet) > "$WORK/initrd.cpio"
}

make_disk() {
    copy_modules "$ROOT" vivid cdc_acm usbserial
    mkdir -p "$ROOT"/{proc,sys,dev,run,tmp,var/tmp,src}
    cp -r "$REPO/deploy" "$REPO/systemd" "$HERE/guest" "$ROOT/src"
    cp "$HERE"/guest/check@.service "$ROOT/etc/systemd/system"
    echo "root:x:0:0::/root:/bin/sh" > "$ROOT/etc/passwd"
    echo "root:x:0:" > "$ROOT/etc/group"
    printf '%032d\n' 1 > "$ROOT/etc/machine-id"
    # So that the kernels compiled above are this processor's.
    printf '[Manager]\nDefaultEnvironment=NUMBA_CPU_NAME=%s NUMBA_CPU_FEATURES=\n' "$CPU" > "$ROOT/etc/systemd/system.conf"
    rm -f "$WORK/disk.img"
    fakeroot mke2fs -q -t ext4 -O ^has_journal -d "$ROOT" "$WORK/disk.img" 3G
    # Under qemu-user these would hide the host's own.
    rm "$ROOT"/etc/{passwd,group}
    rmdir "$ROOT"/{proc,sys,dev,run,tmp,var/tmp}
}

# boot STEP rw|ro. Time inside counts instructions, so the watchdog's limits hold however busy the host is.
boot() {
    local masked=(systemd.mask={getty.target,systemd-logind.service,ldconfig.service,systemd-update-utmp.service})
    timeout "${ARM_TIMEOUT_S:-3600}" qemu-system-aarch64 -M virt -cpu "$CPU" -smp 2 -m 2G -icount shift=0 \
        -nographic -nic none -no-reboot -drive "file=$WORK/disk.img,if=virtio,format=raw,cache=unsafe" \
        -chardev null,id=uart -device pci-serial,chardev=uart \
        -kernel "$WORK/kernel/boot/vmlinuz-$RELEASE" -initrd "$WORK/initrd.cpio" \
        -append "console=ttyAMA0 quiet panic=-1 cryptomgr.notests disk=$2 systemd.wants=check@$1.service ${masked[*]}" \
        < /dev/null | tee "$WORK/$1.log"
    grep -q "^$1: passed" "$WORK/$1.log"
}

need qemu-system-aarch64:qemu-system-arm cpio:cpio depmod:kmod mke2fs:e2fsprogs fakeroot:fakeroot
"$HERE/root.sh"
RELEASE=$(ls "$WORK/kernel/lib/modules")
compile_kernels
make_initrd
make_disk
boot install rw
boot flight ro
