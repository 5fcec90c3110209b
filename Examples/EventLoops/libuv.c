/* A loop queue inside libuv's loop. It prints the size of each file that is named, with at most
 * two requests in flight, and then what failed.
 *
 *   cc libuv.c $(pkg-config --cflags --libs oprun libuv) && ./a.out FILE...
 */
#include <inttypes.h>
#include <oprun.h>
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static oprun_queue *loop;
static uv_poll_t watcher;
static int exit_status;

/* All that the two loops need to know of each other. */
static void drain(uv_poll_t *poll, int status, int events) {
  oprun_loop_drain(loop, 5);
}

static void did_stat(uv_fs_t *request) {
  oprun_op *op = request->data;
  if (request->result < 0) {
    oprun_op_fail(op, OPRUN_DOMAIN_POSIX, -request->result, NULL);
  } else {
    printf("%" PRIu64 " %s\n", request->statbuf.st_size, oprun_op_name(op));
    oprun_op_finish(op, NULL);
  }
  uv_fs_req_cleanup(request);
}

/* It runs on libuv's thread, so it may call libuv. */
static void start_stat(oprun_op *op, void *context) {
  uv_fs_t *request = context;
  request->data = op;
  int status = uv_fs_stat(uv_default_loop(), request, oprun_op_name(op), did_stat);
  if (status < 0) oprun_op_fail(op, OPRUN_DOMAIN_POSIX, -status, NULL);
}

static void report(oprun_op *all, oprun_error *error, void *context) {
  for (size_t i = 0; error && i < oprun_error_underlying_count(error); i++) {
    char line[4096];
    oprun_error_describe(oprun_error_underlying(error, i), line, sizeof line);
    fprintf(stderr, "%s\n", line);
  }
  exit_status = error ? EXIT_FAILURE : EXIT_SUCCESS;
  /* Stop polling before the last release closes the descriptor. This also ends uv_run. */
  uv_close((uv_handle_t *)&watcher, NULL);
}

int main(int argc, char **argv) {
  uv_fs_t *requests = calloc(argc, sizeof *requests);
  loop = oprun_loop_create("libuv", OPRUN_UNLIMITED);
  if (!requests || !loop) return perror("cannot start"), EXIT_FAILURE;
  uv_poll_init(uv_default_loop(), &watcher, oprun_loop_fd(loop));
  uv_poll_start(&watcher, UV_READABLE, drain);

  oprun_op *all = oprun_compound_create(2, OPRUN_RUN_ALL);
  for (int i = 1; i < argc; i++) {
    oprun_op *child = oprun_op_create_async(start_stat, &requests[i]);
    oprun_op_set_name(child, argv[i]);
    oprun_compound_add(all, child, NULL);
    oprun_op_release(child);
  }
  oprun_op_on_complete(all, NULL, report, NULL);
  oprun_queue_add(loop, all);
  oprun_op_release(all);

  uv_run(uv_default_loop(), UV_RUN_DEFAULT);
  uv_loop_close(uv_default_loop());
  oprun_queue_release(loop);
  free(requests);
  return exit_status;
}
