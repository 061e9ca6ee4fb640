#include "fakes/common/process.h"

#include <pthread.h>

namespace quotarig::fakes {
namespace {

constinit std::mutex table_mutex;

[[gnu::constructor]] void RegisterForkHandlers() {
  pthread_atfork([] { table_mutex.lock(); }, [] { table_mutex.unlock(); },
                 [] {
                   ++fork_count;
                   table_mutex.unlock();
                 });
}

}  // namespace

std::mutex& GetTableMutex() { return table_mutex; }

}  // namespace quotarig::fakes
