quotarig_part(SOURCES budget.cc coverage.cc estimates.cc governor.cc meter.cc seat.cc timeline.cc
              PUBLIC quotarig_base)
