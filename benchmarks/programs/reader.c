// Only reads. Each line of standard input is "MILLISECONDS PATH"; up to 10 s, it is kept open.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MOST_FILES = 100000, MOST_CADENCES = 8 };
static struct { char *path; int descriptor, cadence; } files[MOST_FILES];
static struct { long every, due; int first, end; } cadences[MOST_CADENCES];

int main(void) {
  char path[4096], data[65536];
  int count = 0, kinds = 0;
  for (long every; count < MOST_FILES && scanf("%ld %4095s", &every, path) == 2; count++) {
    if (!kinds || cadences[kinds - 1].every != every) {  // the lines come sorted
      if (kinds == MOST_CADENCES) return 2;
      cadences[kinds].every = every;
      cadences[kinds++].first = count;
    }
    cadences[kinds - 1].end = count + 1;
    files[count].path = strdup(path);
    files[count].descriptor = every <= 10000 ? open(path, O_RDONLY) : -1;
  }
  struct timespec start;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (;;) {
    int next = 0;
    for (int k = 1; k < kinds; k++) if (cadences[k].due < cadences[next].due) next = k;
    long due = cadences[next].due;
    struct timespec at = {start.tv_sec + due / 1000, due % 1000 * 1000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &at, NULL);
    cadences[next].due += cadences[next].every;
    for (int i = cadences[next].first; i < cadences[next].end; i++) {
      int held = files[i].descriptor, descriptor = held < 0 ? open(files[i].path, O_RDONLY) : held;
      if (pread(descriptor, data, sizeof data, 0) < 0) return perror(files[i].path), 1;
      if (held < 0) close(descriptor);
    }
  }
}
