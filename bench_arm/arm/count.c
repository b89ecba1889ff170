/* A plugin for qemu-aarch64 7.2 that counts each thread's instructions: all, NEON and scalar floating point.
 *
 * The totals live in the file $COUNTS_FILE, a row to a thread, which the program or another can read at any time.
 * Debian does not ship QEMU's header, hence the declarations.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* A block has at most 512 instructions, so its counts fit side by side in the one word that a callback gets. */
enum { ALL, NEON, SCALAR_FLOAT, KINDS, THREADS = 256, COUNT_BITS = 16 };
/* Data processing on vectors and on scalars; loads and stores match neither. */
static const uint32_t NEON_MASK = 0x9e000000, NEON_BITS = 0x0e000000, SCALAR_BITS = 0x1e000000;

typedef uint64_t id;
size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
const uint32_t *qemu_plugin_insn_data(const void *instruction);
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, void (*)(unsigned, uint64_t), int flags, uint64_t data);
void qemu_plugin_register_vcpu_tb_trans_cb(id, void (*)(id, void *));

int qemu_plugin_version = 1;
static uint64_t (*totals)[KINDS];

static void executed(unsigned thread, uint64_t counts) {
    for (int kind = 0; kind < KINDS; kind++) totals[thread % THREADS][kind] += (uint16_t)(counts >> kind * COUNT_BITS);
}

static void translated(id plugin, void *block) {
    uint64_t all = qemu_plugin_tb_n_insns(block), neon = 0, scalar = 0;
    for (size_t index = 0; index < all; index++) {
        uint32_t instruction = *qemu_plugin_insn_data(qemu_plugin_tb_get_insn(block, index));
        neon += (instruction & NEON_MASK) == NEON_BITS;
        scalar += (instruction & SCALAR_BITS) == SCALAR_BITS;
    }
    uint64_t counts = all | neon << NEON * COUNT_BITS | scalar << SCALAR_FLOAT * COUNT_BITS;
    qemu_plugin_register_vcpu_tb_exec_cb(block, executed, 0, counts);
}

int qemu_plugin_install(id plugin) {
    const char *path = getenv("COUNTS_FILE");
    int file = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file < 0 || ftruncate(file, THREADS * sizeof *totals)) return 1;
    totals = mmap(NULL, THREADS * sizeof *totals, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, translated);
    return totals == MAP_FAILED;
}
