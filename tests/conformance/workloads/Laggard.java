/** For each line of input, asks for a collection while a thread is in a loop with no safepoint. */
public class Laggard {
    static volatile long result;
    static volatile boolean begun;

    static long spin(int rounds, boolean tells) {
        long x = 1;
        begun = tells;
        for (int i = 0; i < rounds; i++)
            x = x * 31 + (x >>> 7) + i;
        return x;
    }

    public static void main(String[] arguments) throws Exception {
        result = spin(1000, false);
        System.out.println("ready");
        while (System.in.read() >= 0) {
            new Thread(() -> result = spin(2_000_000_000, true)).start();
            while (!begun)
                Thread.sleep(1);
            System.out.println("asking");
            System.gc();
            System.out.println("done");
        }
    }
}
