#!/usr/bin/env bash
# Starts a real three-site federation on loopback, checks it, runs a job on the demo's data, and stops it again.
#
#   ./dev deploy/loopback.sh [FOLDER]
#
# FOLDER must be new, and keeps every party's files and log. Without it, nothing is kept.
set -euo pipefail

if [ $# -gt 0 ]; then
    mkdir -- "$1"
    cd -- "$1"
    scratch=
else
    scratch=$(mktemp -d)
    cd "$scratch"
fi
servers=()
finish() {
    [ $? = 0 ] || tail ./*.log >&2 || true
    kill "${servers[@]}" 2>/dev/null || true
    wait
    [ -z "$scratch" ] || rm -rf "$scratch"
}
trap finish EXIT

sites=(bank telecom retail)
port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
colonnade demo --engine inline --out data >/dev/null

for party in hub risk "${sites[@]}"; do
    colonnade identity "$party" --out keys >/dev/null
done

cat >federation.toml <<END
[coordinator]
address = "127.0.0.1:$port"
certificate = "keys/hub.crt"

[sites]
bank = "keys/bank.crt"
telecom = "keys/telecom.crt"
retail = "keys/retail.crt"

[analysts]
risk = "keys/risk.crt"
END

for site in "${sites[@]}"; do
    cat >"$site.toml" <<END
data = "data/$site.csv"
id = "id"
labels = ["defaulted"]
columns = ["*"]
END
    colonnade site serve --federation federation.toml --key "keys/$site.key" --policy "$site.toml" 2>"$site.log" &
    servers+=($!)
done
colonnade serve --federation federation.toml --key keys/hub.key --state hub.state 2>hub.log &
servers+=($!)

analyst=(--federation federation.toml --key keys/risk.key)
colonnade check "${analyst[@]}"
colonnade run "${analyst[@]}" --label defaulted --catalog data/catalog.csv --capacity dollars=500 --out run
colonnade site audit --policy bank.toml
