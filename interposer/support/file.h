// Helpers for opening files that several processes share.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

namespace quotarig::support {

inline constexpr int kOpenFlags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK;

// Calls fstat as a raw system call, since glibc exports that symbol only from 2.33 on.
bool StatFile(int descriptor, struct stat& status);

// If `descriptor` is 0, 1 or 2, moves it to a higher number; returns the resulting descriptor. A
// program that has closed a standard stream would otherwise print into the shared file.
int MoveAboveStandardStreams(int descriptor);

// Opens `path` with kOpenFlags, creating it with mode 0666 if it does not exist. Returns a
// descriptor greater than 2, or -1 on failure.
int OpenOrCreate(const char* path);

}  // namespace quotarig::support
