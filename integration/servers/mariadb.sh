# MariaDB, in the version that this machine's Debian release carries.
port=$((port_base + 2))
processes=(mariadbd)
# shellcheck source=integration/servers/lib/mysql-family.sh
source "$here/servers/lib/mysql-family.sh"

packages=(mariadb-server mariadb-server-core mariadb-client mariadb-client-core)
pins() { echo "${packages[*]}"; }

fetch() { from_debian "${packages[@]}"; }

client() { env "$(debian_libraries)" "$home/usr/bin/mariadb" "$@"; }

zone_to_sql() { env "$(debian_libraries)" "$home/usr/bin/mariadb-tzinfo-to-sql" "$@"; }

create_data() {
	database_dir
	write_init_file
	"${unprivileged[@]}" env "$(debian_libraries)" "$home/usr/bin/mariadb-install-db" --no-defaults \
		--basedir="$home/usr" --datadir="$data/db" --tmpdir=/tmp --skip-test-db --skip-name-resolve --force
}

launch() {
	certificates
	daemon mariadbd "$port" "${unprivileged[@]}" env "$(debian_libraries)" "$home/usr/sbin/mariadbd" --no-defaults \
		"${server_options[@]}" --basedir="$home/usr" --plugin-dir="$home/usr/lib/mysql/plugin" --innodb-log-file-size=512M \
		"${log_options[@]}" --log-slave-updates --log-bin-trust-function-creators "${test_options[@]}"
}

tools() {
	tool mariadb env "$(debian_libraries)" "$home/usr/bin/mariadb"
	tool mariadb-binlog env "$(debian_libraries)" "$home/usr/bin/mariadb-binlog"
}
