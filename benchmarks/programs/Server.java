import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.TreeMap;
import java.util.concurrent.Executors;

/** /work/N sorts N thousand strings; anything else is a health check. */
public class Server {
    public static void main(String[] args) throws Exception {
        var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])), 512);
        server.createContext("/", exchange -> {
            String[] path = exchange.getRequestURI().getPath().split("/");
            int size = path.length > 2 ? 1000 * Integer.parseInt(path[2]) : 0;
            var sorted = new TreeMap<String, Integer>();
            for (int i = 0; i < size; i++) sorted.put(Integer.toHexString(i * 0x9E3779B1), i);
            byte[] body = String.valueOf(sorted.size()).getBytes();
            exchange.sendResponseHeaders(200, body.length);
            exchange.getResponseBody().write(body);
            exchange.close();
        });
        server.setExecutor(Executors.newFixedThreadPool(4));
        server.start();
    }
}
