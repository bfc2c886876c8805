// Preloaded on a sandbox host, so that slurmd finds the 32 threads and 128,000 MB that the samples describe.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int is_slurmd(void) { return strncmp(program_invocation_short_name, "slurmd", 6) == 0; }

__attribute__((constructor)) static void shape(void) {
    if (is_slurmd()) setenv("HWLOC_SYNTHETIC", "pack:1 core:16 pu:2", 1);
}

long sysconf(int name) {
    long (*real)(int) = dlsym(RTLD_NEXT, "sysconf");
    return name == _SC_PHYS_PAGES && is_slurmd() ? 128000L * 1024 * 1024 / real(_SC_PAGESIZE) : real(name);
}
