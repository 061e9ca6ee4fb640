# Four shards as a CI matrix, and one verdict. Put in an image that has quotarig.
name: scenarios
on: [push, pull_request]

jobs:
  shard:
    runs-on: ubuntu-latest
    container: YOUR-IMAGE
    strategy:
      fail-fast: false
      matrix:
        index: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - run: >
          quotarig run scenarios --shard ${{ matrix.index }}/${{ strategy.job-total }}
          --json shard-${{ matrix.index }}.json --html shard-${{ matrix.index }}.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.index }}
          path: shard-${{ matrix.index }}.*

  report:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    container: YOUR-IMAGE
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
      - run: quotarig report shard-*.json --junit junit.xml
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: junit
          path: junit.xml
