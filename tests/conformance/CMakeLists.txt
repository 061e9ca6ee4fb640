# interposer/ holds Python programs, which tests/e2e/test_interposer.py runs in pods.
add_subdirectory(hsa)
add_subdirectory(hip)
add_subdirectory(smi)
add_subdirectory(differential)
