add_subdirectory(scheduler)

# The rest is linked into the audit library, which may need nothing but libc.
add_compile_options(-fno-exceptions -fno-rtti)
add_subdirectory(support)
add_subdirectory(settings)
add_subdirectory(restart)
add_subdirectory(preload)
add_subdirectory(ledger)
add_subdirectory(limiter)
add_subdirectory(hooks)
add_subdirectory(baselines)
