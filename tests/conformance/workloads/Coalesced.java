import java.io.BufferedReader;
import java.io.InputStreamReader;

/** Asks for thread dumps beside collections, so that JDK 8 runs both in one safepoint. */
public class Coalesced {
    static final Object[] kept = new Object[50_000];
    static volatile boolean done;

    static void dump() {
        while (!done)
            Thread.getAllStackTraces();
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null;) {
            Thread[] dumpers = {new Thread(Coalesced::dump), new Thread(Coalesced::dump)};
            done = false;
            for (Thread dumper : dumpers)
                dumper.start();
            for (int i = 100_000 * Integer.parseInt(line); i > 0; i--)
                kept[i % kept.length] = new long[14];
            done = true;
            for (Thread dumper : dumpers)
                dumper.join();
            System.out.println("done");
        }
    }
}
