# Kafka 2.8, the oldest that Ladle supports, from Maven Central: one broker and its ZooKeeper.
# shellcheck source=integration/servers/lib/kafka.sh
source "$here/servers/lib/kafka.sh"
package=kafka2
port=$((port_base + 3))
zookeeper_port=$((port_base + 4))
processes=(kafka zookeeper)

write_config() {
	cat >"$data/server.properties" <<-EOF
		$(one_node_settings 2)
		broker.id=1
		listeners=PLAINTEXT://127.0.0.1:$port
		zookeeper.connect=127.0.0.1:$zookeeper_port
		zookeeper.connection.timeout.ms=60000
	EOF
}

create_data() {
	cat >"$data/zookeeper.properties" <<-EOF
		dataDir=$data/zookeeper
		clientPortAddress=127.0.0.1
		clientPort=$zookeeper_port
		admin.enableServer=false
	EOF
}

launch() {
	# A killed broker's registration would keep its successor out, so it must expire first.
	local was_killed=''
	[[ ! -e $data/.ready || -e $data/topics/.kafka_cleanshutdown ]] || was_killed=yes
	daemon zookeeper "$zookeeper_port" "${java_tool[@]}" -Xmx128m -Dzookeeper.jmx.log4j.disable=true -cp "$home/lib/*" \
		org.apache.zookeeper.server.ZooKeeperServerMain "$data/zookeeper.properties"
	[[ -z $was_killed ]] || sleep 25
	start_kafka -Xmx768m -XX:TieredStopAtLevel=1
}

answers() { grep -qF '[KafkaServer id=1] started' "$data/kafka.log" && listening "$port"; }

tools() {
	local run=("${java_tool[@]}" -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$home/lib/*")
	tool kafka-topics "${run[@]}" kafka.admin.TopicCommand --bootstrap-server "127.0.0.1:$port"
	tool kafka-configs "${run[@]}" kafka.admin.ConfigCommand --bootstrap-server "127.0.0.1:$port"
}

exports() { variable LADLE_TEST_BROKERS "127.0.0.1:$port"; }
