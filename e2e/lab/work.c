// The program of every workload container, and of the sandbox. It takes its steps in order:
//   sleep SECONDS    wait
//   hold MIB         allocate and touch memory, and keep it
//   once FILE        create FILE; if it was there already, skip the remaining steps
//   end SECONDS      exit with status 0 after that time, whatever step it is in
//   spin             use all the CPU it gets, forever
//   burst W P        use W ms of CPU time every P ms, forever
// After the last step it idles.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static const long long MILLISECOND = 1000000, SECOND = 1000000000;

static void quit(int signal) { _exit(0); }

static long long now(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * SECOND + time.tv_nsec;
}

static void compute(void) {
  for (volatile int i = 0; i < 20000; i++) {}
}

static void hold(long mebibytes) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
  while (mebibytes-- > 0) {
    if (mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED) {
      perror("hold");
      exit(1);
    }
  }
}

static void burst(long long work, long long period) {
  for (;;) {
    long long next = (now(CLOCK_MONOTONIC) / period + 1) * period;
    struct timespec wake = {next / SECOND, next % SECOND};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
    long long end = now(CLOCK_THREAD_CPUTIME_ID) + work;
    while (now(CLOCK_THREAD_CPUTIME_ID) < end) compute();
  }
}

int main(int count, char **words) {
  // Process 1 gets no signal that it has no handler for.
  signal(SIGTERM, quit);
  signal(SIGINT, quit);
  signal(SIGALRM, quit);
  for (int i = 1; i < count; i++) {
    const char *step = words[i];
    int left = count - i - 1;
    if (!strcmp(step, "sleep") && left >= 1) {
      sleep(atoi(words[++i]));
    } else if (!strcmp(step, "hold") && left >= 1) {
      hold(atol(words[++i]));
    } else if (!strcmp(step, "once") && left >= 1) {
      if (!access(words[++i], F_OK)) break;
      if (creat(words[i], 0600) < 0) return perror(words[i]), 1;
    } else if (!strcmp(step, "end") && left >= 1) {
      alarm(atoi(words[++i]));
    } else if (!strcmp(step, "spin")) {
      for (;;) compute();
    } else if (!strcmp(step, "burst") && left >= 2) {
      burst(atof(words[i + 1]) * MILLISECOND, atof(words[i + 2]) * MILLISECOND);
    } else {
      fprintf(stderr, "unknown or incomplete step: %s\n", step);
      return 2;
    }
  }
  for (;;) pause();
}
