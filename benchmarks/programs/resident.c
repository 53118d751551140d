// A container's process: `resident WORK_MS MEAN_GAP_MS`, with jobs at random times.
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static double used_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  double work = atof(argv[1]), gap = atof(argv[2]);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  srand48(getpid());
  // As in any real container, the kernel has charged it some ticks: Netdata skips one with none.
  sleep(1);
  while (used_ms() < 25) {}
  for (;;) {
    // Without work it keeps to its gap, so that its counters move in every sample.
    usleep(1000 * gap * (work ? -log(1 - drand48()) : 0.9 + 0.1 * drand48()));
    for (double until = used_ms() + work; used_ms() < until;) {}
  }
}
