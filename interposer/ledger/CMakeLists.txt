quotarig_part(SOURCES account.cc import_locks.cc ledger.cc region_file.cc shared_blocks.cc
                      truncation_guard.cc
              PUBLIC quotarig_base quotarig_interposer_support)
target_compile_options(quotarig_interposer_ledger PRIVATE -mcx16)
