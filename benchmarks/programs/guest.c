// PID 1 of a many-core guest: works through jobs on a thread pool under a CPU limit, and prints the
// kernel's counters and the 99th percentile of the latency.
//
// It waits until QEMU's fw_cfg file opt/trial holds "SECONDS THREADS MILLICORES BURST_MILLICORES" and
// lines of "arrival work" in seconds. A limit of 0 is none. The limit is set on the pod and the
// container, as the kubelet does.
#define _GNU_SOURCE
#include <endian.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/io.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

enum { MOST_JOBS = 1 << 18, MOST_TICKS = 20000, CONTAINER = 0, POD = 1 };
static const double TICK_SECONDS = 0.047;
static const char *const LEVELS[] = {"/cg/pod/app", "/cg/pod"};

struct job { double arrival, work, latency; };
static struct { sem_t ready; atomic_int next; int count; struct job jobs[MOST_JOBS]; } *queue;
struct files { int stat, local, pressure; };
struct counters { long usage, periods, throttled, paused, held, some, full; };
static struct { double time; struct counters of[2]; } ticks[MOST_TICKS];

static double now(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec + t.tv_nsec / 1e9;
}

static void sleep_until(double when) {
  struct timespec t = {when, fmod(when, 1) * 1e9};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &t, NULL);
}

// The end of PID 1 is a kernel panic, which ends QEMU without the last line.
static void fail(const char *what) { perror(what), tcdrain(2), exit(1); }

static int opened(const char *folder, const char *file, int flags) {
  char path[99];
  snprintf(path, sizeof path, "%s/%s", folder, file);
  int fd = open(path, flags);
  if (fd < 0) fail(path);
  return fd;
}

static void put(const char *folder, const char *file, const char *format, long value) {
  int fd = opened(folder, file, O_WRONLY);
  if (dprintf(fd, format, value) < 0) fail(file);
  close(fd);
}

static char *content(int fd) {
  static char text[600];
  ssize_t length = pread(fd, text, sizeof text - 1, 0);
  if (length < 0) fail("a cgroup file");
  text[length] = 0;
  return text;
}

static long after(const char *text, const char *key) { return atol(strstr(text, key) + strlen(key)); }

static struct counters counters(struct files files) {
  char *text = content(files.stat);
  struct counters c = {after(text, "usage_usec"), after(text, "nr_periods"),
                       after(text, "nr_throttled"), after(text, "throttled_usec")};
  text = content(files.pressure);
  c.some = after(text, "total=");
  c.full = after(strstr(text, "full"), "total=");
  c.held = after(content(files.local), "throttled_usec");
  return c;
}

static void *work(void *unused) {
  for (;;) {
    if (sem_wait(&queue->ready)) continue;
    struct job *job = &queue->jobs[queue->next++];
    double end = now(CLOCK_THREAD_CPUTIME_ID) + job->work;
    // 32 µs of guest time, in nops because they cost the host nothing. pause makes QEMU go on to
    // the next CPU, so that all of them advance together.
    while (now(CLOCK_THREAD_CPUTIME_ID) < end) {
      long turns = 20;
      __asm__ volatile("1: .rept 398; nop; .endr; dec %0; jnz 1b; pause" : "+r"(turns));
    }
    job->latency = now(CLOCK_MONOTONIC) - job->arrival;
  }
  return unused;
}

static void *dispatch(void *unused) {
  for (int i = 0; i < queue->count; i++) {
    sleep_until(queue->jobs[i].arrival);
    sem_post(&queue->ready);
  }
  return unused;
}

static void read_port(int port, void *target, size_t size) {
  for (char *byte = target; size--;) *byte++ = inb(port);
}

// NULL while it has only one byte. The ports and the layout are in QEMU's docs/specs/fw_cfg.rst.
static FILE *trial_file(void) {
  enum { SELECTOR = 0x510, DATA = 0x511, DIRECTORY = 0x19 };
  struct { uint32_t size; uint16_t key, reserved; char name[56]; } entry;
  uint32_t count;
  outw(DIRECTORY, SELECTOR);
  read_port(DATA, &count, sizeof count);
  for (count = be32toh(count) % 256; count--;) {
    read_port(DATA, &entry, sizeof entry);
    size_t size = be32toh(entry.size);
    if (strcmp(entry.name, "opt/trial") || size < 2) continue;
    char *text = malloc(size);
    outw(be16toh(entry.key), SELECTOR);
    read_port(DATA, text, size);
    return fmemopen(text, size, "r");
  }
  return NULL;
}

static void read_jobs(FILE *file) {
  queue = mmap(NULL, sizeof *queue, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  sem_init(&queue->ready, 1, 0);
  struct job job = {.latency = INFINITY};
  while (queue->count < MOST_JOBS && fscanf(file, "%lf %lf", &job.arrival, &job.work) == 2)
    queue->jobs[queue->count++] = job;
}

static struct files create(const char *folder, long millicores, long burst) {
  mkdir(folder, 0755);
  if (millicores) put(folder, "cpu.max", "%ld 100000", millicores * 100);
  if (burst) put(folder, "cpu.max.burst", "%ld", burst * 100);
  return (struct files){opened(folder, "cpu.stat", O_RDONLY), opened(folder, "cpu.stat.local", O_RDONLY),
                        opened(folder, "cpu.pressure", O_RDONLY)};
}

static int by_latency(const void *a, const void *b) {
  double left = ((struct job *)a)->latency, right = ((struct job *)b)->latency;
  return (left > right) - (left < right);
}

int main(void) {
  int seconds, threads, millicores, burst, count = 0;
  struct files files[2];
  if (iopl(3)) fail("iopl");
  puts("ready"), fflush(stdout);
  do sleep(1); while (!trial_file());
  FILE *trial = trial_file();  // again, because the snapshot may have split the first reading
  if (fscanf(trial, "%d %d %d %d", &seconds, &threads, &millicores, &burst) != 4) fail("opt/trial");
  read_jobs(trial);
  mkdir("/cg", 0755);
  mount("none", "/cg", "cgroup2", 0, NULL);
  put("/cg", "cgroup.subtree_control", "+cpu", 0);
  files[POD] = create(LEVELS[POD], millicores, burst);
  put(LEVELS[POD], "cgroup.subtree_control", "+cpu", 0);
  files[CONTAINER] = create(LEVELS[CONTAINER], millicores, burst);

  pthread_t thread;
  pid_t pool = fork();
  if (!pool) {
    put(LEVELS[CONTAINER], "cgroup.procs", "%ld", 0);
    while (--threads) pthread_create(&thread, NULL, work, NULL);
    work(NULL);
  }
  double start = now(CLOCK_MONOTONIC) + 1;
  for (int i = 0; i < queue->count; i++) queue->jobs[i].arrival += start;
  pthread_create(&thread, NULL, dispatch, NULL);
  for (; count * TICK_SECONDS < seconds && count < MOST_TICKS; count++) {
    sleep_until(start + count * TICK_SECONDS);
    ticks[count].time = now(CLOCK_MONOTONIC);
    for (int level = 0; level < 2; level++) ticks[count].of[level] = counters(files[level]);
  }
  sleep(3);
  kill(pool, SIGKILL);
  waitpid(pool, NULL, 0);

  for (int i = 0; i < count; i++) {
    printf("tick %.0f", ticks[i].time * 1e6);
    for (struct counters *c = ticks[i].of; c < ticks[i].of + 2; c++)
      printf(" %ld %ld %ld %ld %ld %ld %ld", c->usage, c->periods, c->throttled, c->paused, c->held, c->some, c->full);
    puts("");
  }
  qsort(queue->jobs, queue->count, sizeof(struct job), by_latency);
  printf("p99 %f\n", queue->jobs[queue->count * 99 / 100].latency);
  fflush(stdout);
  tcdrain(1);
  reboot(RB_AUTOBOOT);
}
