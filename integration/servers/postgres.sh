# PostgreSQL, from conda-forge.
port=$((port_base + 0))
processes=(postgres)
stop_signal=INT # TERM would wait for every client to leave
url=postgres://$db_user:$db_password@127.0.0.1:$port/postgres
slot_limit="max_slot_wal_keep_size = 8GB"

pins() { echo postgresql=15; }

fetch() {
	local packages
	read -ra packages < <(pins)
	from_conda "${packages[@]}"
}

create_data() {
	database_dir
	echo "$db_password" >"$data/password"
	"${unprivileged[@]}" "$home/bin/initdb" --pgdata "$data/db" --no-sync --encoding UTF8 --locale C.UTF-8 \
		--username "$db_user" --pwfile "$data/password" --auth scram-sha-256
}

launch() {
	certificates
	"${unprivileged[@]}" install -m 600 "$tls/server.key" "$data/db/server.key"
	cat >"$data/hba.conf" <<-EOF
		hostssl all certified 127.0.0.1/32 scram-sha-256 clientcert=verify-ca
		host all certified 127.0.0.1/32 reject
		host all,replication all 127.0.0.1/32 scram-sha-256
	EOF
	# These are in the file so that a test can change them with ALTER SYSTEM.
	grep -q '^wal_level' "$data/db/postgresql.conf" || cat >>"$data/db/postgresql.conf" <<-EOF
		wal_level = logical
		max_replication_slots = 64
		max_wal_senders = 64
		$slot_limit
	EOF
	rm -f "$data/db/postmaster.pid" # left by a kill, and its pid may have been reused
	daemon postgres "$port" "${unprivileged[@]}" "$home/bin/postgres" -D "$data/db" \
		-c listen_addresses=127.0.0.1 -c port="$port" -c unix_socket_directories= \
		-c max_connections=300 -c max_prepared_transactions=20 \
		-c shared_buffers=1GB -c max_wal_size=4GB -c timezone=UTC \
		-c hba_file="$data/hba.conf" -c ssl=on -c ssl_cert_file="$tls/server.pem" -c ssl_ca_file="$tls/ca.pem"
}

answers() { "$home/bin/psql" --no-psqlrc "$url?connect_timeout=5" --command 'SELECT 1'; }

tools() {
	tool psql "$home/bin/psql"
	tool pg_dump "$home/bin/pg_dump"
	tool pg_recvlogical "$home/bin/pg_recvlogical"
	tool pgbench "$home/bin/pgbench"
}

exports() {
	variable LADLE_TEST_POSTGRES "$url"
	variable PGSSLMODE disable # only the tests of TLS pay for it
}
