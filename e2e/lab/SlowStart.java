import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.TreeMap;

/** Fills caches until it has used args[0] seconds of CPU time, and only then opens port 8080. */
public class SlowStart {
    public static void main(String[] args) throws Exception {
        while (cpuSeconds() < Integer.parseInt(args[0])) {
            var cache = new TreeMap<String, Integer>();
            for (int i = 0; i < 2000; i++) cache.put(Integer.toHexString(i * 0x9E3779B1), i);
        }
        try (var server = new ServerSocket(8080)) {
            while (true) server.accept().close();
        }
    }

    private static long cpuSeconds() throws Exception {
        String[] fields = Files.readString(Path.of("/proc/self/stat")).split(" ");
        return (Long.parseLong(fields[13]) + Long.parseLong(fields[14])) / 100;
    }
}
