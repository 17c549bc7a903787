# MySQL, from conda-forge.
port=$((port_base + 1))
processes=(mysqld)
# shellcheck source=integration/servers/lib/mysql-family.sh
source "$here/servers/lib/mysql-family.sh"

version=8.3.0
pins() { echo "$version"; }

fetch() { from_conda "mysql-server=$version" "mysql-client=$version"; }

client() { "$home/bin/mysql" "$@"; }

zone_to_sql() { "$home/bin/mysql_tzinfo_to_sql" "$@"; }

create_data() {
	database_dir
	write_init_file
	"${unprivileged[@]}" "$home/bin/mysqld" --no-defaults --initialize-insecure --datadir="$data/db" --tmpdir=/tmp
}

set_version_options() {
	version_options=(--mysqlx=OFF --innodb-redo-log-capacity=512M "${log_options[@]}" --gtid-mode=ON --enforce-gtid-consistency=ON)
}

launch() {
	set_version_options
	certificates
	rm -f "$data/db/server.sock.lock" # left by a kill, and its pid may have been reused
	daemon mysqld "$port" "${unprivileged[@]}" "$home/bin/mysqld" --no-defaults "${server_options[@]}" \
		"${version_options[@]}" "${test_options[@]}"
}

tools() {
	tool mysql "$home/bin/mysql"
	tool mysqlbinlog "$home/bin/mysqlbinlog"
	tool mysqldump "$home/bin/mysqldump"
}
