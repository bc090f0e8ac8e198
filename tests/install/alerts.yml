# SPDX-License-Identifier: MIT
# For `promtool test rules`.
rule_files: [../../packaging/lowlat.rules.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'lowlat_channel_info{channel="quiet",wire="hsb"}', values: 1 1 1 }
      - { series: 'lowlat_channel_generation{channel="quiet"}', values: 1 1 1 }
      - { series: 'lowlat_rx_messages_total{channel="quiet"}', values: 5 6 7 }
      - { series: 'lowlat_channel_info{channel="returned",wire="hsb"}', values: 1 1 1 }
      - { series: 'lowlat_channel_generation{channel="returned"}', values: 1 1 2 }
      - { series: 'lowlat_channel_info{channel="remade",wire="hsb"}', values: 1 1 1 }
      - { series: 'lowlat_channel_generation{channel="remade"}', values: 1 1 1 }
      - { series: 'lowlat_rx_messages_total{channel="remade"}', values: 5 6 0 }
      - { series: 'lowlat_channel_info{channel="redialled",wire="rc"}', values: 1 1 1 }
      - { series: 'lowlat_channel_generation{channel="redialled"}', values: 1 2 3 }
    alert_rule_test:
      - eval_time: 2m
        alertname: LowlatPeerNeedsReprogramming
        exp_alerts:
          - exp_labels: { channel: remade }
            exp_annotations: { summary: The QP number or rkey of remade has changed }
          - exp_labels: { channel: returned }
            exp_annotations: { summary: The QP number or rkey of returned has changed }
