#include "output.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wchar.h>

enum { MAX_TEXTS = 256 };

const char *const odd_names[ODD_NAME_COUNT] = {
    "odd \"quoted\" 'twice'",
    "odd backslash\\",
    "odd \\\" \\N \\G \\l \\u12",
    "odd\nforged line\r\tend",
    "odd \x1b[2J\x1b]0;title\a\b\x7f",
    "odd \xc2\x9b 2J \xc2\x85",
    "odd \xff\xfe \x80 \xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80",
    "odd cut short \xe2\x82",
    "odd\"]; forged -> node; }",
    "odd\"},{\"name\":\"forged",
    "odd <b>&amp; {a|b} %s%n",
    "odd gr\xc3\xbc\xc3\x9f \xe2\x82\xac \xf0\x9f\x90\x9d",
};

/* Reachable, so that they are not taken for leaks. */
char *texts[MAX_TEXTS];
static int text_count;

int scratch_file(void) {
  int file = memfd_create("scratch", 0);
  CHECK(file >= 0);
  return file;
}

const char *contents(int file) {
  size_t size = (size_t)lseek(file, 0, SEEK_END);
  CHECK(text_count < MAX_TEXTS);
  char *text = texts[text_count++] = calloc(size + 1, 1);
  CHECK_EQ(pread(file, text, size, 0), size);
  CHECK_EQ(strlen(text), size);
  return text;
}

const char *written_by(oprun_code (*writer)(int32_t fd)) {
  int file = scratch_file();
  CHECK_EQ(writer(file), OPRUN_OK);
  return contents(file);
}

const char *piped(const char *input, const char *command) {
  int in = scratch_file(), out = scratch_file();
  CHECK_EQ(write(in, input, strlen(input)), strlen(input));
  char line[2048];
  snprintf(line, sizeof line, "(%s) </dev/fd/%d >/dev/fd/%d 2>&1", command, in, out);
  if (system(line) != 0) test_fail(command, "failed with\n%s\non\n%.4000s", contents(out), input);
  return contents(out);
}

const char *run_again_with(const char *setting) {
  char command[512];
  snprintf(command, sizeof command, "RUNNING_AGAIN=1 %s timeout 30 /proc/%d/exe --here %s", setting,
           getpid(), test_name());
  return piped("", command);
}

bool is_running_again(void) { return getenv("RUNNING_AGAIN"); }

void check_printable(const char *text) {
  CHECK(setlocale(LC_CTYPE, "C.UTF-8"));
  for (const char *next = text; *next;) {
    wchar_t letter = 0;
    int length = mbtowc(&letter, next, MB_CUR_MAX);
    bool control = (letter < ' ' && letter != '\n') || (letter >= 0x7f && letter < 0xa0);
    if (length < 0 || control || letter > 0x10ffff) {
      test_fail(HERE, "byte %td, 0x%02x, is not printable", next - text, *next & 0xff);
    }
    next += length;
  }
}

int occurrences(const char *text, const char *part) {
  int count = 0;
  for (; (text = strstr(text, part)); text += strlen(part)) count++;
  return count;
}

void check_holds(const char *place, const char *text, const char *part, bool expected) {
  test_reach(place);
  if ((strcasestr(text, part) != NULL) == expected) return;
  test_fail(place, "\"%s\" is %s in\n%.4000s", part, expected ? "missing" : "found", text);
}
