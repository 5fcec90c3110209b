// oprun from C++: c++ -std=c++17 tour.cpp $(pkg-config --cflags --libs oprun)
#include <future>
#include <iostream>
#include <oprun.hpp>
#include <thread>

static void report(const char *label, const oprun::Error &error) {
  std::cout << label << ": " << error.domain() << " " << error.code() << "\n";
  for (const oprun::Error &cause : error.underlying()) report(label, cause);
}

int main() {
  oprun::Queue queue("tour", oprun::serial);

  // An async body returns at once, and whoever has its token finishes the operation.
  std::thread network;
  oprun::Compound batch(2);
  batch.add(oprun::async([&](oprun::Token<> token) {
    network = std::thread([token] { token.fail(oprun::Error("http", 404, "not found")); });
  }));
  batch.on_complete([](const oprun::Error &error) { report("batch", error); });
  queue.add(batch);

  // This one goes on until it is cancelled.
  std::promise<oprun::Token<>> watching;
  auto watcher = oprun::async([&](oprun::Token<> token) {
    token.on_cancel([](const oprun::Token<> &cancelled) { cancelled.finish(); });
    watching.set_value(token);
  });
  watcher.on_complete([](const oprun::Error &error) { report("watcher", error); });
  queue.add(watcher);
  watching.get_future().wait();
  watcher.cancel();

  queue.wait();
  network.join();
}
