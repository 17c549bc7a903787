# One Kafka node that acts like a hosted service: it has a policy for new topics, whose rules a test
# writes, and a port for OAUTHBEARER, which takes unsigned tokens. It also compacts without delay.
# shellcheck source=integration/servers/lib/kafka.sh
source "$here/servers/lib/kafka.sh"
port=$((port_base + 3))
oauth_port=$((port_base + 15))

write_config() {
	cat >"$data/server.properties" <<-EOF
		$(one_node_settings 1)
		$(own_controller_settings)
		listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$controller_port,SASL_SSL://127.0.0.1:$oauth_port
		advertised.listeners=PLAINTEXT://127.0.0.1:$port,SASL_SSL://localhost:$oauth_port
		listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL
		log.cleaner.backoff.ms=200
		log.cleaner.dedupe.buffer.size=16777216
		${more_classes:+create.topic.policy.class.name=TopicPolicy}
		topic.policy.file=$data/policy.properties
		ssl.keystore.type=PEM
		ssl.keystore.location=$tls/server.both
		sasl.enabled.mechanisms=OAUTHBEARER
		connections.max.reauth.ms=60000
		listener.name.sasl_ssl.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \\
		unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";
	EOF
}

launch() {
	certificates
	touch "$data/policy.properties"
	javac -J-XX:TieredStopAtLevel=1 -proc:none -cp "$home/lib/*" -d "$data/classes" "$here/servers/TopicPolicy.java"
	more_classes=$data/classes start_kafka -Xmx768m -XX:TieredStopAtLevel=1
}

exports() {
	variable LADLE_TEST_BROKERS "127.0.0.1:$port"
	variable LADLE_TEST_BROKERS_OAUTH "localhost:$oauth_port"
	variable LADLE_TEST_TOPIC_POLICY "$data/policy.properties"
	variable LADLE_TEST_TLS "$tls"
}
