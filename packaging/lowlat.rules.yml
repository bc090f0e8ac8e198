# SPDX-License-Identifier: MIT
# Example Prometheus alerts, for the output of `lowlatctl stats --prometheus`.
groups:
  - name: lowlat
    rules:
      - alert: LowlatChannelNotUp
        expr: lowlat_channel_state{state="up"} == 0
        for: 1m
        annotations:
          summary: "Channel {{ $labels.channel }} is not up; see lowlatctl channel show"
      - alert: LowlatBudgetMissed
        expr: increase(lowlat_budget_misses_total[5m]) > 0
        annotations:
          summary: "Channel {{ $labels.channel }} missed its turnaround budget"
      - alert: LowlatFramesLost
        expr: increase(lowlat_rx_lost_total[5m]) > 0
        annotations:
          summary: "Frames for {{ $labels.channel }} never arrived; look at the port's counters"
      - alert: LowlatApplicationTooSlow
        expr: increase(lowlat_rx_dropped_total[5m]) + increase(lowlat_rx_overrun_total[5m]) > 0
        annotations:
          summary: "The application on {{ $labels.channel }} is absent or not keeping up"
      - alert: LowlatPeerNeedsReprogramming
        # After a boot, lowlatd cannot know what the peer was told, but the counters start again.
        expr: >-
          (lowlat_channel_needs_reprogramming == 1
          or (lowlat_rx_messages_total == 0 and resets(lowlat_rx_messages_total[15m]) > 0))
          and on (instance, channel) lowlat_channel_info{wire="hsb"}
        for: 1m
        annotations:
          summary: "The peer of {{ $labels.channel }} lacks its QP number or rkey"
      - alert: LowlatPortDiscarding
        expr: increase(lowlat_port_events_total{counter=~"out_of_buffer|port_rcv_errors"}[5m]) > 0
        annotations:
          summary: "{{ $labels.device }} is discarding packets ({{ $labels.counter }})"
