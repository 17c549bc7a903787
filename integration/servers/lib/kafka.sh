# What all Kafka nodes share. Each defines "write_config", which writes $data/server.properties.
package=kafka
controller_port=$((port_base + 4))
processes=(kafka)

pins() { cat "$here/servers/$package.pom.xml"; }

fetch() { from_maven; }

# one_node_settings PARTITIONS prints the settings of a broker that is alone, with that many partitions in Kafka's own topics.
one_node_settings() {
	cat <<-EOF
		log.dirs=$data/topics
		offsets.topic.replication.factor=1
		offsets.topic.num.partitions=$1
		transaction.state.log.replication.factor=1
		transaction.state.log.min.isr=1
		transaction.state.log.num.partitions=$1
		group.initial.rebalance.delay.ms=0
	EOF
}

# own_controller_settings prints the settings of a broker that is its own KRaft controller.
own_controller_settings() {
	cat <<-EOF
		process.roles=broker,controller
		node.id=1
		controller.listener.names=CONTROLLER
		controller.quorum.voters=1@127.0.0.1:$controller_port
	EOF
}

new_cluster_id() { head -c 16 /dev/urandom | basenc --base64url | tr -d = | sed 's/^./L/'; }

# format_storage CLUSTER-ID
format_storage() {
	write_config
	"${java_tool[@]}" -cp "$home/lib/*" kafka.tools.StorageTool format --config "$data/server.properties" --cluster-id "$1"
}

create_data() { format_storage "$(new_cluster_id)"; }

# start_kafka JAVA-OPTION...
start_kafka() {
	write_config
	pid_of kafka >/dev/null || rm -f "$data/kafka.log" # "answers" reads it
	daemon kafka "$port" "${java_server[@]}" "$@" -cp "$home/lib/*${more_classes:+:$more_classes}" \
		-Dorg.slf4j.simpleLogger.showDateTime=true -Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS \
		kafka.Kafka "$data/server.properties"
}

# Kafka logs this once the controller lets it serve. Asking it would cost a JVM per try.
answers() { grep -q 'Kafka Server started' "$data/kafka.log" && listening "$port"; }

tools() {
	local run=("${java_tool[@]}" -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$home/lib/*")
	local classes=org.apache.kafka.tools broker=(--bootstrap-server "${bootstrap:-127.0.0.1:$port}")
	tool kafka-topics "${run[@]}" $classes.TopicCommand "${broker[@]}"
	tool kafka-configs "${run[@]}" kafka.admin.ConfigCommand "${broker[@]}"
	tool kafka-consumer-groups "${run[@]}" $classes.consumer.group.ConsumerGroupCommand "${broker[@]}"
	tool kafka-console-consumer "${run[@]}" $classes.consumer.ConsoleConsumer "${broker[@]}"
	tool kafka-delete-records "${run[@]}" $classes.DeleteRecordsCommand "${broker[@]}"
	tool kafka-get-offsets "${run[@]}" $classes.GetOffsetShell "${broker[@]}"
	tool kafka-transactions "${run[@]}" $classes.TransactionsCommand "${broker[@]}"
}
