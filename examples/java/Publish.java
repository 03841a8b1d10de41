import io.nats.client.Connection;
import io.nats.client.Nats;
import io.nats.client.Options;
import java.nio.charset.StandardCharsets;

public class Publish {
    public static void main(String[] args) throws Exception {
        Options options = new Options.Builder()
            .servers(System.getenv("GRANT_NATS_URL").split(","))
            .inboxPrefix(System.getenv().getOrDefault("GRANT_NATS_INBOX_PREFIX", "_INBOX"))
            .maxReconnects(-1)
            .build();
        try (Connection nc = Nats.connect(options)) {
            String event = "{\"order_id\":\"B4\",\"uid\":\"20001\",\"item_id\":1}";
            // Throws unless the stream has the event. Then publish it again.
            nc.jetStream().publish("grants.live.purchase", event.getBytes(StandardCharsets.UTF_8));
        }
    }
}
