# What MySQL and MariaDB share. Each defines "client" and "zone_to_sql".

# The server runs this file at every start.
write_init_file() {
	cat >"$data/init.sql" <<-EOF
		CREATE USER IF NOT EXISTS '$db_user'@'%' IDENTIFIED BY '$db_password';
		GRANT ALL ON *.* TO '$db_user'@'%' WITH GRANT OPTION;
		CREATE DATABASE IF NOT EXISTS ladle CHARACTER SET utf8mb4;
		DROP USER IF EXISTS 'root'@'localhost', 'root'@'127.0.0.1', 'root'@'::1';
	EOF
}

# The socket's path is relative, because a long one would not fit.
server_options=(
	--datadir="$data/db" --tmpdir="$data/db" --socket=server.sock --pid-file=server.pid
	--bind-address=127.0.0.1 --port="$port" --skip-name-resolve --init-file="$data/init.sql"
	--max-connections=300 --innodb-buffer-pool-size=1G --character-set-server=utf8mb4
	--ssl-ca="$tls/ca.pem" --ssl-cert="$tls/server.pem" --ssl-key="$tls/server.key"
)

# What --incremental log needs, in a log that stays small. The port as an id lets one stack replicate another.
log_options=(
	--log-bin=binlog --server-id="$port" --binlog-format=ROW --binlog-row-image=FULL --binlog-row-metadata=FULL
	--sync-binlog=0 --max-binlog-size=256M --binlog-expire-logs-seconds=900
)

# A test may start its own stack's server with further options, which override the others.
read -ra test_options <<<"${LADLE_STACK_MYSQL_OPTIONS:-}"

sql() {
	client --no-defaults --host=127.0.0.1 --port="$port" --connect-timeout=5 \
		--user="$db_user" --password="$db_password" "$@"
}

answers() { sql --execute 'SELECT 1' ladle; }

first_use() {
	local zone
	for zone in UTC America/New_York America/Los_Angeles America/Sao_Paulo Europe/London Europe/Berlin \
		Asia/Kolkata Asia/Shanghai Asia/Tokyo Australia/Lord_Howe Pacific/Auckland; do
		[[ ! -e /usr/share/zoneinfo/$zone ]] || zone_to_sql "/usr/share/zoneinfo/$zone" "$zone"
	done | sql mysql
}

# A version at the end of the name is left out of the variable.
exports() { variable "LADLE_TEST_$(tr -d 0-9 <<<"${name^^}")" "mysql://$db_user:$db_password@127.0.0.1:$port/ladle"; }
