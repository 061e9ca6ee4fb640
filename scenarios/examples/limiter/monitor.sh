#!/bin/sh
# A node's daemon. Like HAMi's monitor it tells the limiters on a GPU whether to throttle, here by a
# file in the folder that they share. This one always says yes.
set -eu
while true; do
  : >"$HIP_DEVICE_SHARED_DIR_0/throttle"
  sleep 5
done
