#!/usr/bin/env bash
# Checks what the Go tests cannot: the manifests on a real API server, the Compose
# file, and the alerts. Needs no cluster and no container engine, and touches none.
set -euo pipefail
cd "$(dirname "$0")"
tools=$(dirname "$PWD")/bin/deploy-tools
PATH=$PATH:$tools/conda/bin:$tools/debian/usr/bin

fail() {
	echo "check-deploy: $*" >&2
	exit 1
}
have() { command -v "$1" >/dev/null; }

install_tools() {
	local pair programs=() packages=() verb=create
	for pair in kube-apiserver:kubernetes-server kubectl:kubernetes-client etcd:etcd kustomize:kustomize docker-compose:docker-compose; do
		have "${pair%:*}" || programs+=("${pair%:*}") packages+=("${pair#*:}")
	done
	if [ ${#packages[@]} -gt 0 ]; then
		have micromamba || fail "install ${programs[*]}; or install micromamba, and this fetches them into $tools"
		[ ! -d "$tools/conda" ] || verb=install
		micromamba "$verb" --yes --quiet --prefix "$tools/conda" --override-channels --channel conda-forge "${packages[@]}"
	fi
	# conda-forge's prometheus comes without promtool. Debian's is only unpacked.
	if ! have promtool; then
		if ! (have apt-get && cd "$work" && { apt-get -qq download promtool || apt-get -qq download prometheus; } 2>/dev/null); then
			fail "install promtool, which comes with Prometheus"
		fi
		mkdir -p "$tools/debian"
		dpkg-deb --extract "$work"/prom*.deb "$tools/debian"
	fi
	have openssl || fail "install openssl"
}

check_compose() {
	docker-compose --file compose.yaml config --quiet
	local images
	images=$(GO_IMAGE=mine/go BASE_IMAGE=mine/base POSTGRES_IMAGE=mine/postgres NATS_IMAGE=mine/nats REDIS_IMAGE=mine/redis \
		docker-compose --file compose.yaml config | grep -E '(image|_IMAGE):' | sort -u)
	[ "$(grep -c mine/ <<<"$images") $(wc -l <<<"$images" | xargs)" = "5 5" ] || fail "not every image is a setting: $images"
	echo "ok  compose.yaml"
}

check_alerts() {
	sed '1,/^spec:/d' kubernetes/components/prometheus/alerts.yaml >"$work/alerts.yaml"
	cp testdata/alerts_test.yaml "$work"
	# The dashboard's queries are parsed as recording rules.
	{
		printf 'groups:\n- name: dashboard\n  rules:\n'
		sed -nE 's/[$]__rate_interval/1m/g; s/.*"expr": ("([^"\\]|\\.)*").*/  - {record: panel, expr: \1}/p' \
			kubernetes/components/prometheus/dashboard.json | awk '{ sub(/panel/, "panel" NR); print }'
	} >"$work/dashboard.yaml"
	(cd "$work" && promtool check rules alerts.yaml dashboard.yaml && promtool test rules alerts_test.yaml)
	echo "ok  alerts and dashboard"
}

free_port() {
	local port=$((16000 + RANDOM % 10000))
	if (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; then free_port; else echo $port; fi
}

# Never the caller's own cluster, whatever KUBECONFIG says.
kube() { kubectl --kubeconfig "$work/kubeconfig" --cache-dir "$work/cache" "$@"; }

start_api_server() {
	local etcd peer port token
	etcd=http://127.0.0.1:$(free_port) peer=http://127.0.0.1:$(free_port) port=$(free_port) token=$(openssl rand -hex 16)
	echo "$token,check,check,system:masters" >"$work/tokens.csv"
	openssl genrsa -out "$work/accounts.key" 2048 2>/dev/null
	etcd --data-dir "$work/etcd" --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
		--listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer" >"$work/etcd.log" 2>&1 &
	started=($!)
	# No controller runs, so nothing would create the default service account.
	kube-apiserver --etcd-servers "$etcd" --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$port" \
		--endpoint-reconciler-type none --cert-dir "$work/certs" --token-auth-file "$work/tokens.csv" --authorization-mode RBAC \
		--service-account-issuer https://127.0.0.1 --service-account-key-file "$work/accounts.key" \
		--service-account-signing-key-file "$work/accounts.key" --service-cluster-ip-range 10.96.0.0/24 \
		--disable-admission-plugins ServiceAccount >"$work/api.log" 2>&1 &
	started+=($!)
	cat >"$work/kubeconfig" <<-END
		{"apiVersion": "v1", "kind": "Config", "current-context": "check",
		 "clusters": [{"name": "check", "cluster": {"server": "https://127.0.0.1:$port", "certificate-authority": "certs/apiserver.crt"}}],
		 "users": [{"name": "check", "user": {"token": "$token"}}],
		 "contexts": [{"name": "check", "context": {"cluster": "check", "user": "check"}}]}
	END
	for _ in $(seq 180); do
		kube get namespace default >/dev/null 2>&1 && return
		kill -0 "${started[1]}" 2>/dev/null || break
		sleep 1
	done
	tail "$work/etcd.log" "$work/api.log" >&2
	fail "kube-apiserver did not start"
}

# Pod Security only warns about a pod template, so warnings count as errors.
apply() { kube apply --validate=strict --warnings-as-errors "$@" --filename - >/dev/null; }

check_manifests() {
	local folder refusal
	kube apply --filename testdata/crds.yaml >/dev/null
	kube wait --for condition=established --filename testdata/crds.yaml >/dev/null
	sed 's/name: grantworker/name: base/' kubernetes/examples/production/namespace.yaml | apply
	kustomize build kubernetes/base | apply --namespace base
	echo "ok  kubernetes/base"
	for folder in kubernetes/overlays/* kubernetes/examples/*; do
		kustomize build "$folder" | apply
		echo "ok  $folder"
	done

	refusal=$(kustomize build kubernetes/base | sed 's/runAsNonRoot: true/runAsNonRoot: false/; s/name: grantworker$/name: root/' |
		apply --namespace base --dry-run=server 2>&1) || true
	[[ $refusal == *'PodSecurity "restricted'* ]] || fail "the restricted level is not in force: $refusal"
	echo "ok  a pod that may run as root is caught"
}

clean_up() {
	local pid
	# Their data is thrown away, and the API server is slow to stop by itself.
	for pid in ${started[@]+"${started[@]}"}; do
		{ kill -KILL "$pid" && wait "$pid"; } 2>/dev/null || true
	done
	rm -rf "$work"
}

started=() work=$(mktemp -d)
trap clean_up EXIT
install_tools
check_compose
check_alerts
start_api_server
check_manifests
