/** For each line of input, makes garbage and prints a number that depends on all of it. */
public class Checksum {
    public static void main(String[] arguments) throws Exception {
        var lines = new java.io.BufferedReader(new java.io.InputStreamReader(System.in));
        System.out.println("ready");
        while (lines.readLine() != null) {
            long[][] kept = new long[1000][1];
            long total = 0;
            for (int i = 0; i < 1_000_000; i++) {
                long[] node = {i, kept[i * 7 % 1000][0]};
                kept[i % 1000] = node;
                total = (total * 31 + node[1]) % 1_000_003;
            }
            System.out.println(total);
        }
    }
}
