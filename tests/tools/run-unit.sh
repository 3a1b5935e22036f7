#!/bin/sh
# run-unit.sh 'RANK COUNTS' PROGRAM...: runs each program on each count, and shows what failed.
set -u

# Shared memory alone starts fastest, and ranks that outnumber the cores must yield.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_odls_base_sigkill_timeout=0

counts=$1
shift
status=0
for program; do
    for ranks in $counts; do
        # shellcheck disable=SC2086 # MPIRUN may carry options
        if log=$(timeout -k 5 120 ${MPIRUN:-mpirun} -n "$ranks" "$program" 2>&1 </dev/null); then
            echo "  ok      ${program##*/} on $ranks: $(echo "$log" | grep -o 'Checks: [0-9]*')"
        else
            echo "  FAILED  ${program##*/} on $ranks, with status $? (124 is a timeout)"
            echo "$log"
            status=1
        fi
    done
done
exit $status
