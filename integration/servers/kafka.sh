# Apache Kafka, from Maven Central: one node that is both broker and controller.
# shellcheck source=integration/servers/lib/kafka.sh
source "$here/servers/lib/kafka.sh"
port=$((port_base + 3))
sasl_ssl_port=$((port_base + 15))
ssl_port=$((port_base + 16))
sasl_port=$((port_base + 17))

write_config() {
	local secured=SASL_SSL://localhost:$sasl_ssl_port,SSL://localhost:$ssl_port,SASL_PLAINTEXT://localhost:$sasl_port
	cat >"$data/server.properties" <<-EOF
		$(one_node_settings 2)
		$(own_controller_settings)
		listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$controller_port,${secured//localhost/127.0.0.1}
		advertised.listeners=PLAINTEXT://127.0.0.1:$port,$secured
		listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT
		share.coordinator.state.topic.replication.factor=1
		share.coordinator.state.topic.min.isr=1
		# A killed broker cannot register again until its old session has expired.
		broker.session.timeout.ms=6000
		broker.heartbeat.interval.ms=500
		ssl.keystore.type=PEM
		ssl.keystore.location=$tls/server.both
		ssl.truststore.type=PEM
		ssl.truststore.location=$tls/ca.pem
		listener.name.ssl.ssl.client.auth=required
		sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,GSSAPI
		listener.name.sasl_plaintext.sasl.enabled.mechanisms=SCRAM-SHA-512,GSSAPI
		sasl.kerberos.service.name=kafka
		connections.max.reauth.ms=2000
		authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
		super.users=User:ANONYMOUS;User:$db_user;User:CN=ladle
	EOF
	# The keytab is read at the first Kerberos login, so the KDC need not run for other tests.
	local listener
	for listener in sasl_ssl sasl_plaintext; do
		cat <<-EOF
			listener.name.$listener.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_$db_user="$db_password";
			listener.name.$listener.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
			listener.name.$listener.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
			listener.name.$listener.gssapi.sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required isInitiator=false \\
			useKeyTab=true storeKey=true keyTab="$stack_dir/kdc/kafka.keytab" principal="kafka/localhost@LADLE.TEST";
		EOF
	done >>"$data/server.properties"
	printf '[libdefaults]\ndefault_realm = LADLE.TEST\n' >"$data/krb5.conf"
}

launch() {
	certificates
	start_kafka -Xms512m -Xmx1g -Djava.security.krb5.conf="$data/krb5.conf"
}

exports() {
	variable LADLE_TEST_BROKERS "127.0.0.1:$port"
	variable LADLE_TEST_BROKERS_SASL_SSL "localhost:$sasl_ssl_port"
	variable LADLE_TEST_BROKERS_SSL "localhost:$ssl_port"
	variable LADLE_TEST_BROKERS_SASL_PLAINTEXT "localhost:$sasl_port"
	variable LADLE_TEST_TLS "$tls"
}
