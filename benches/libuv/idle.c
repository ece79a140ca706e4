/* libuv's side of the hook rows. Takes the sampler's command line, and prints the nanoseconds
 * per turn with an idle handle that counts, and with `--size 3` a prepare and a check handle too. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

enum { TURNS = 200000 };
static long idles, prepares, checks;

static void on_idle(uv_idle_t *handle) {
  if (++idles == TURNS) uv_stop(handle->loop);
}
static void on_prepare(uv_prepare_t *handle) { prepares++; }
static void on_check(uv_check_t *handle) { checks++; }

static int option(char **argv, const char *name, int fallback) {
  for (; argv[0] && argv[1]; argv++)
    if (strcmp(argv[0], name) == 0) return atoi(argv[1]);
  return fallback;
}

/* As in the sampler: the given core, or else the last one allowed. */
static int pin(int cpu) {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set)) return -1;
  for (int core = CPU_SETSIZE - 1; cpu < 0 && core >= 0; core--)
    if (CPU_ISSET(core, &set)) cpu = core;
  CPU_ZERO(&set);
  CPU_SET(cpu, &set);
  return sched_setaffinity(0, sizeof set, &set);
}

int main(int argc, char **argv) {
  if (pin(option(argv, "--cpu", -1))) return perror("pinning to a core"), 2;
  int all_hooks = option(argv, "--size", 1) == 3;

  uv_loop_t *loop = uv_default_loop();
  uv_idle_t idle;
  uv_prepare_t prepare;
  uv_check_t check;
  uv_idle_init(loop, &idle);
  uv_idle_start(&idle, on_idle);
  if (all_hooks) {
    uv_prepare_init(loop, &prepare);
    uv_prepare_start(&prepare, on_prepare);
    uv_check_init(loop, &check);
    uv_check_start(&check, on_check);
  }

  uint64_t start = uv_hrtime();
  uv_run(loop, UV_RUN_DEFAULT);
  uint64_t elapsed = uv_hrtime() - start;
  if (idles != TURNS || prepares + checks != 2L * TURNS * all_hooks)
    return fputs("a hook missed turns\n", stderr), 2;
  printf("ns %f\n", (double)elapsed / TURNS);
}
