# SPDX-License-Identifier: MIT
# For `promtool test rules`.
rule_files: [../../packaging/lowlat.rules.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'lowlat_channel_info{channel="quiet",wire="hsb"}', values: 1 1 1 1 }
      - { series: 'lowlat_channel_needs_reprogramming{channel="quiet"}', values: 0 0 0 0 }
      - { series: 'lowlat_rx_messages_total{channel="quiet"}', values: 5 6 7 7 }
      - { series: 'lowlat_channel_info{channel="returned",wire="hsb"}', values: 1 1 1 1 }
      - { series: 'lowlat_channel_info{channel="mended",wire="hsb"}', values: 1 1 1 1 }
      - { series: 'lowlat_channel_needs_reprogramming{channel="returned"}', values: 0 0 1 1 }
      - { series: 'lowlat_channel_needs_reprogramming{channel="mended"}', values: 0 1 1 0 }
      - { series: 'lowlat_channel_info{channel="remade",wire="hsb"}', values: 1 1 1 1 }
      - { series: 'lowlat_rx_messages_total{channel="remade"}', values: 5 6 0 0 }
      - { series: 'lowlat_channel_info{channel="redialled",wire="rc"}', values: 1 1 1 1 }
      - { series: 'lowlat_rx_messages_total{channel="redialled"}', values: 5 6 0 0 }
    alert_rule_test:
      - eval_time: 3m
        alertname: LowlatPeerNeedsReprogramming
        exp_alerts:
          - exp_labels: { channel: remade }
            exp_annotations: { summary: The peer of remade lacks its QP number or rkey }
          - exp_labels: { channel: returned }
            exp_annotations: { summary: The peer of returned lacks its QP number or rkey }
