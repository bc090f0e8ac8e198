# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# In a guest: a channel on each wire, and how to run one of the users on it.

add_wires() {
    local small=(--slots 8 --slot-size 200 --idle 0)
    add frames --wire hsb --slot-size 32 --slots 64 --idle 0
    add camera --wire hsb --slot-size 200 --slots 64 --idle 0 --metadata
    add looped --wire loop "${small[@]}"
    add rc-mirror --wire rc "${small[@]}" --listen 192.0.2.1:7480 --reflect
    add messages --wire rc "${small[@]}" --dial 192.0.2.1:7480
    add ud-mirror --wire ud "${small[@]}" --reflect
    add datagrams --wire ud "${small[@]}" --peer 192.0.2.1 --qpn "$(qpn_of ud-mirror)"
    expect_channel messages state=up
    mkfifo attached
}

# answers USER CHANNEL FORM: lowlat-fpga checks each reply. A user answers 40 frames.
answers() {
    "$@" >attached &
    read -r <attached
    fpga "$2" --frames 40
    wait $!
}
