/* A plugin for qemu-aarch64 7.2 that counts each thread's instructions, and those that are NEON arithmetic.
 *
 * The program asks by reading from descriptor 999, which it has made a file: just before that read, the calling
 * thread's two totals are written there. Debian does not ship QEMU's header, hence the declarations.
 */
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

enum { COUNTS_DESCRIPTOR = 999, PREAD64 = 67 };
/* Advanced SIMD data processing on vectors; loads, stores and scalar floating point do not match. */
static const uint32_t VECTOR_MASK = 0x9e000000, VECTOR_BITS = 0x0e000000;

typedef uint64_t id;
size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
const uint32_t *qemu_plugin_insn_data(const void *instruction);
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, void (*)(unsigned, uint64_t), int flags, uint64_t data);
void qemu_plugin_register_vcpu_tb_trans_cb(id, void (*)(id, void *));
void qemu_plugin_register_vcpu_syscall_cb(id, void (*)(id, unsigned, int64_t, uint64_t));

int qemu_plugin_version = 1;
static __thread uint64_t totals[2];

static void executed(unsigned cpu, uint64_t counts) {
    totals[0] += (uint32_t)counts;
    totals[1] += counts >> 32;
}

static void translated(id plugin, void *block) {
    uint64_t all = qemu_plugin_tb_n_insns(block), vector = 0;
    for (size_t index = 0; index < all; index++)
        vector += (*qemu_plugin_insn_data(qemu_plugin_tb_get_insn(block, index)) & VECTOR_MASK) == VECTOR_BITS;
    qemu_plugin_register_vcpu_tb_exec_cb(block, executed, 0, all | vector << 32);
}

static void called(id plugin, unsigned cpu, int64_t number, uint64_t descriptor) {
    if (number == PREAD64 && descriptor == COUNTS_DESCRIPTOR && pwrite(COUNTS_DESCRIPTOR, totals, sizeof totals, 0) < 0)
        _exit(1);
}

int qemu_plugin_install(id plugin) {
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, translated);
    qemu_plugin_register_vcpu_syscall_cb(plugin, called);
    return 0;
}
