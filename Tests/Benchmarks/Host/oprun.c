#include "host.h"
#include <oprun.h>

static oprun_queue *queue;

static void body(oprun_op *op, void *i) { host_body((long)i); }
static void submit(long i) { oprun_queue_submit(queue, body, NULL, NULL, (void *)i); }

int main(int argc, char **argv) {
  queue = oprun_queue_create("host", OPRUN_UNLIMITED);
  return host_main(argc, argv, submit);
}
