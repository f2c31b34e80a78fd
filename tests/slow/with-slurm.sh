#!/usr/bin/env bash
# tests/slow/with-slurm.sh COMMAND...   run a command beside a single-node Slurm of its own
#
# It needs root, slurm-wlm and iproute2. Slurm runs without authentication, so it gets a network namespace with
# nothing but loopback, and a process namespace, whose processes all end with the command.
set -euo pipefail
PATH=$PATH:/usr/sbin

if [ $$ != 1 ]; then
  exec unshare --net --uts --pid --fork --kill-child --mount-proc bash "$0" "$@"
fi

hostname localhost
ip link set lo up
ip addr add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, getaddrinfo takes the machine to have no IPv4

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
export SLURM_CONF=$state/slurm.conf PTBENCH_TEST_SLURM=1
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/none
CredType=cred/none
# A requeued job waits for its credential to expire, which by default takes two minutes.
AuthInfo=cred_expire=10
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=1
SlurmUser=root
StateSaveLocation=$state
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
# The first node never comes up, and lets a job ask for a GPU. Slurm takes no other node after localhost.
GresTypes=gpu
NodeName=absent NodeAddr=127.0.0.2 CPUs=8 Gres=gpu:2 State=DOWN
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 State=UNKNOWN
PartitionName=gpu Nodes=absent MaxTime=1-0 State=UP
PartitionName=main Nodes=localhost Default=YES MaxTime=1-0 State=UP
PartitionName=other Nodes=localhost PriorityTier=2 MaxTime=1-0 State=UP
CONF

slurmctld -D >"$state/slurmctld.log" 2>&1 &
slurmd -D >"$state/slurmd.log" 2>&1 &
until [ "$(sinfo --noheader --partition=main --format=%T 2>/dev/null)" = idle ]; do
  if [ $SECONDS -gt 60 ]; then
    echo "error: Slurm did not start" >&2
    tail -n 20 "$state"/*.log >&2
    exit 1
  fi
  sleep 0.5
done

"$@"
