/** Runs a full collection for each line of stdin. The line "dawdle" starts a slow-to-stop thread. */
public class Victim {
    static Object[] live = new Object[1_000_000];
    static volatile long sink;

    static void dawdle() {
        while (true) {
            long sum = 0;
            // With Serial and Parallel, compiled counted loops hold no safepoint poll.
            for (int i = 0; i < 200_000_000; i++) {
                sum += (sum ^ i) * 31;
            }
            sink = sum;
        }
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < live.length; i++) {
            live[i] = new int[4];
        }
        System.gc();
        System.out.println("ready");
        var lines = new java.io.BufferedReader(new java.io.InputStreamReader(System.in));
        for (String line; (line = lines.readLine()) != null; System.out.println("ok")) {
            if (line.equals("dawdle")) {
                Thread thread = new Thread(Victim::dawdle, "dawdler");
                thread.setDaemon(true);
                thread.start();
                Thread.sleep(1000);
            } else {
                System.gc();
            }
        }
    }
}
