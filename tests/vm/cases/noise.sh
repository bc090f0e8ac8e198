#!/bin/bash
# SPDX-License-Identifier: MIT
# noise names a task and an interrupt that are planted on a CPU, and doctor sees the task too.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

cp /bin/dash planted-hog
taskset -c 1 ./planted-hog -c 'while :; do :; done' &
hog=$!
lowlatctl noise --time 500ms >report
# The first of CPU 1's tasks. Its rank also depends on what else the emulator's host is doing.
sed -n '/^CPU 1:/,/^$/p' report | grep '^  task' | sed -n 1p | grep -F "planted-hog (pid $hog)" ||
    fail "$(<report)"

add c --wire loop --cpu 1 --idle never
lowlatctl doctor >report || true
grep -A 2 '^warning: poller-shared-core' report | grep >/dev/null planted-hog || fail "$(<report)"
end $hog
lowlatctl noise --time 10ms >report
grep -q '^Not measured: CPU 1' report
lowlatctl channel remove c

# Each of the real-time clock's alarms is an interrupt.
irq=$(awk -F : '/rtc0/ { print $1 + 0 }' /proc/interrupts)
echo 1 >"/proc/irq/$irq/smp_affinity_list"
while :; do
    echo 0 >/sys/class/rtc/rtc0/wakealarm
    echo +1 >/sys/class/rtc/rtc0/wakealarm
    sleep 1.1
done &
alarms=$!
lowlatctl noise --cpus 1 --time 3500ms --json >report
end $alarms
echo 0 >/sys/class/rtc/rtc0/wakealarm
echo 0-1 >"/proc/irq/$irq/smp_affinity_list"
grep -qF "rtc0 (IRQ $irq)" report || fail "$(<report)"
