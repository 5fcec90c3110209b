#define _GNU_SOURCE
#include "pipeline.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_STEM = 200 };

const char *output_folder = ".";

bool is_url(const char *source) { return strstr(source, "://") != NULL; }

/* The helpers here give 0 or an errno value. */

static int read_all(int fd, struct bytes *bytes) {
  if (!bytes) return ENOMEM;
  char chunk[16384];
  for (;;) {
    ssize_t size = read(fd, chunk, sizeof chunk);
    if (size <= 0) return size < 0 ? errno : 0;
    int code = bytes_append(bytes, chunk, (size_t)size);
    if (code) return code;
  }
}

void load(oprun_op *op, void *path) {
  int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe must not hold up Ctrl-C */
  int code = fd < 0 ? errno : read_all(fd, bytes_for_result(op));
  if (fd >= 0) close(fd);
  if (code) oprun_op_fail(op, OPRUN_DOMAIN_POSIX, code, NULL);
}

static int write_new_file(const char *path, const struct bytes *bytes) {
  FILE *file = fopen(path, "wbxe");
  if (!file) return errno;
  int code = fwrite(bytes->data, 1, bytes->size, file) == bytes->size ? 0 : errno;
  if (fclose(file) != 0 && !code) code = errno;
  return code;
}

/* "https://example.org/a/bay.png?v=2" gives "bay". */
static void find_stem(const char *source, char stem[MAX_STEM]) {
  const char *end = source + strcspn(source, is_url(source) ? "?#" : ""), *start = end;
  while (start > source && start[-1] != '/') start--;
  const char *dot = memrchr(start, '.', (size_t)(end - start));
  int length = (int)((dot ? dot : end) - start);
  if (length) snprintf(stem, MAX_STEM, "%.*s", length, start);
  else strcpy(stem, "picture");
  for (char *c = stem; *c; c++)
    if (iscntrl((unsigned char)*c)) *c = '_';
}

/* Takes the first free name of bay-tilt.png, bay-tilt-2.png and so on, so that no file is ever
 * overwritten: neither an input, nor the output for another source with this stem. */
static int publish(const char *draft, const char *source, char path[PATH_MAX]) {
  char stem[MAX_STEM], suffix[16] = "";
  find_stem(source, stem);
  for (int next = 2;; next++) {
    if (snprintf(path, PATH_MAX, "%s/%s-tilt%s.png", output_folder, stem, suffix) >= PATH_MAX)
      return ENAMETOOLONG;
    if (renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) == 0) return 0;
    if (errno != EEXIST) return errno;
    snprintf(suffix, sizeof suffix, "-%d", next);
  }
}

/* A picture gets its name only once it is whole. The queue is serial, so one draft is enough. */
void save(oprun_op *op, void *source) {
  char draft[PATH_MAX], path[PATH_MAX];
  snprintf(draft, sizeof draft, "%s/.pipeline-%d.draft", output_folder, getpid());
  int code = write_new_file(draft, bytes_from_input(op));
  if (!code) code = publish(draft, source, path);
  if (code) {
    unlink(draft);
    oprun_op_fail(op, OPRUN_DOMAIN_POSIX, code, NULL);
  } else {
    oprun_op_set_result(op, strdup(path), free);
  }
}
